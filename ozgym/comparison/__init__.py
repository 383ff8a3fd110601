"""Many runs side by side: problems x agents x settings x seeds, each scored by its exact regret."""

"""Write a problem once; get the environment, the exact answer, the score of any agent, and the picture."""

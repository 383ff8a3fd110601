"""The exact worth and regret of any policy, from the model."""

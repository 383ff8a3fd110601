"""The bridge to stable-baselines3. Its modules import without it; using one then gives the install line."""

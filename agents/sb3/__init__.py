"""The bridge to stable-baselines3. Every module here imports without it; using one then says how to get it."""

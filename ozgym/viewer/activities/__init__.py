"""What the viewer can do with a problem: plan, learn, play, watch a policy, or let probability flow."""

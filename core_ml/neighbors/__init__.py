"""k-nearest neighbours, and the exact searches behind them."""

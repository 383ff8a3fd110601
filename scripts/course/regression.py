"""Regression: a line with its standard errors, a curve in raw years, and how sure a prediction is.

A polynomial fit is still linear regression: the powers of x are just more columns.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from core_ml import BayesianLinearRegression, LinearRegression

rng = np.random.default_rng(1)
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4.4), layout="constrained")

patients, progression = load_diabetes(return_X_y=True, scaled=False)
bmi = patients[:, [2]]
line = LinearRegression().fit(bmi, progression)
print(f"Diabetes progression rises by {line.coef_[0]:.2f} ± {line.standard_errors_[0]:.2f} per unit of BMI.")
print(f"R = {line.r_:.3f}, so the line explains R² = {line.r_squared_:.0%} of the variance.")
left.scatter(bmi, progression, s=8, color="grey")
left.plot([18, 42], line.predict([[18], [42]]))
left.set(title=f"A line: R² = {line.r_squared_:.2f}", xlabel="body mass index", ylabel="progression")

years, ahead = np.arange(1960.0, 2021)[:, None], np.arange(1960.0, 2061)[:, None]
counts = rng.poisson(150 * np.exp((1960 - years[:, 0]) / 30))
forecasts = {}
for name, degree in [("line", 1), ("parabola", 2)]:
    model = make_pipeline(PolynomialFeatures(degree, include_bias=False), LinearRegression())
    forecasts[name] = model.fit(years, counts).predict(ahead)
logarithms = LinearRegression().fit(years, np.log(counts)).predict(ahead)
forecasts["line through the logarithms"] = np.exp(logarithms)
print(f"\nA simulated count that decays to {150 * np.exp(-100 / 30):.0f} by 2060 is forecast as:")
middle.scatter(years, counts, s=8, color="grey")
for name, forecast in forecasts.items():
    print(f"{forecast[-1]:6.0f} by a {name}")
    middle.plot(ahead, forecast, label=name)
middle.set(title="Three fits, three forecasts", xlabel="year", ylabel="count")
middle.legend()

x, grid = np.linspace(-1, 1, 15)[:, None], np.linspace(-1.4, 1.4, 200)[:, None]
y = np.sin(3 * x[:, 0]) + rng.normal(0, 0.15, len(x))
powers = np.arange(1, 6)
posterior = BayesianLinearRegression(alpha=0.001).fit(x**powers, y)
low, high = posterior.predict_interval(grid**powers, level=0.95)
widths = high - low
print(f"\nThe 95% interval is {widths[100]:.1f} wide amid the data, and {widths[-1]:.1f} at x = 1.4.")
right.fill_between(grid[:, 0], low, high, alpha=0.2, label="95% predictive interval")
right.plot(grid, posterior.predict(grid**powers), label="posterior mean")
right.plot(grid, np.sin(3 * grid), "k--", linewidth=1, label="truth")
right.scatter(x, y, s=14, color="grey")
right.set(title="A Bayesian quintic: doubt grows beyond the data", xlabel="x", ylim=(-3, 3))
right.legend(loc="upper center")
figure.savefig(figure_path("regression"))

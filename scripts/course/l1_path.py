"""An L1 path: as the penalty grows, weights reach exactly 0 one after another. Under L2 they only shrink.

The columns are standardised first. The fit does not need that, but it makes the penalty treat them alike.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.preprocessing import scale

from core_ml import Lasso, LogisticRegression, Ridge

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4.4), layout="constrained")

diabetes = load_diabetes()
X, y = scale(diabetes.data), diabetes.target
alphas = np.logspace(-2, 2, 60)
lasso = np.array([Lasso(alpha).fit(X, y).coef_ for alpha in alphas])
ridge = np.array([Ridge(len(X) * alpha).fit(X, y).coef_ for alpha in alphas])
lasting = [diabetes.feature_names[j] for j in np.argsort(-np.count_nonzero(lasso, axis=0))]
print(f"The lasso holds on longest to {', '.join(lasting[:4])}.")
print(f"At the largest penalty it has {np.sum(lasso[-1] == 0)} zeros; ridge has {np.sum(ridge[-1] == 0)}.")
left.semilogx(alphas, lasso, label=diabetes.feature_names)
left.set(title="Lasso (L1) on diabetes", xlabel="penalty", ylabel="weight")
left.legend(ncols=4, loc="lower right", fontsize="small")
middle.semilogx(alphas, ridge)
middle.set(title="Ridge (L2) on diabetes", xlabel="penalty", ylim=left.get_ylim())

X, y = load_breast_cancer(return_X_y=True)
X, penalties = scale(X), np.logspace(0, 2.5, 31)
models = [LogisticRegression(C=1 / penalty, l1_ratio=1).fit(X, y) for penalty in penalties]
print("\nLogistic regression on 30 measurements of a tumour:")
for penalty, model in zip(penalties[::6], models[::6], strict=True):
    print(f"penalty {penalty:5.0f}: {np.count_nonzero(model.coef_):2} in use, {model.score(X, y):.1%} right")
right.semilogx(penalties, [model.coef_[0] for model in models])
right.set(title="L1 logistic regression on breast cancer", xlabel="penalty, 1 / C")
figure.savefig(figure_path("l1_path"))

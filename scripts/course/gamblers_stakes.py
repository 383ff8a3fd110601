"""How should a gambler who needs $100 bet? Boldly if the coin is against them, and timidly if it is not.

The legal stakes depend on the capital, so the actions are a function of the state. Reaching the target pays
1, which makes each value a chance of winning.
"""

import matplotlib.pyplot as plt
from figures import figure_path

import ozgym

TARGET = 100


def stakes(capital: int) -> range:
    return range(1, min(capital, TARGET - capital) + 1)


def gambler(win_chance: float) -> ozgym.MDP:
    return ozgym.MDP.from_functions(
        range(TARGET + 1),
        stakes,
        reward=lambda capital: capital == TARGET,
        transition=lambda capital, stake: [(capital + stake, win_chance), (capital - stake, 1 - win_chance)],
        discount=1,
        terminal=[0, TARGET],
    )


STYLES = {
    "timid": dict.fromkeys(range(1, TARGET), 1),
    "bold": {capital: max(stakes(capital)) for capital in range(1, TARGET)},
}

figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for panel, win_chance in zip(panels, [0.4, 0.55], strict=True):
    game = gambler(win_chance)
    best = ozgym.solve(game)
    print(f"With a {win_chance} coin and $20, the best play wins with {best.value_of(20):.4f}")
    panel.plot(best.values, color="lightgray", linewidth=7, label="best")
    for style, policy in STYLES.items():
        score = ozgym.evaluate(game, policy)
        print(f"  {style} play wins with {score.value_of(20):.4f}")
        panel.plot(score.values, label=style)
    panel.set(xlabel="capital", ylabel="chance of reaching $100", title=f"Each bet wins with {win_chance}")
    panel.legend()
figure.savefig(figure_path("gamblers_stakes"))

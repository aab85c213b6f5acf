"""Pack a knapsack by Monte Carlo tree search. Each level of the tree takes or leaves one item.

    python examples/monte_carlo.py --rounds 200

The statistics are in the database, so another run, later or at the same time, adds to the same tree.
"""

import argparse
import random
import time

import memdb

CAPACITY = 10
# Name, weight and worth. Taking the densest item first does not give the best load.
ITEMS = [("tent", 7, 15), ("stove", 5, 10), ("food", 4, 8), ("rope", 1, 2), ("book", 3, 1)]
ROOT = "start"


def load(choices: list[bool]) -> tuple[int, int]:
    """The weight and the worth of what is taken."""
    taken = [item for item, take in zip(ITEMS, choices, strict=False) if take]
    return sum(item[1] for item in taken), sum(item[2] for item in taken)


def next_choices(choices: list[bool]) -> list[list[bool]]:
    options = [[*choices, True], [*choices, False]] if len(choices) < len(ITEMS) else []
    return [option for option in options if load(option)[0] <= CAPACITY]


def node_of(choices: list[bool]) -> memdb.Node:
    step = f"{'take' if choices[-1] else 'leave'} {ITEMS[len(choices) - 1][0]}"
    return memdb.Node(key="".join("ny"[take] for take in choices), content=step, example=choices)


def rollout(choices: list[bool], chance: random.Random) -> float:
    """Finish the packing at random, and score it from 0 to 1."""
    while options := next_choices(choices):
        choices = chance.choice(options)
    return load(choices)[1] / sum(item[2] for item in ITEMS)


def main() -> None:
    parser = argparse.ArgumentParser(description="Pack a knapsack by Monte Carlo tree search.")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)

    with memdb.connect() as db:
        space = db.search_space("knapsack", embedder=None)
        space.add([memdb.Node(key=ROOT, example=[])], on_conflict="skip")
        for _ in range(options.rounds):
            # Passing over the leaves that other workers hold spreads the workers out.
            while (node := space.select(ROOT, skip=["claimed"])) is None:
                time.sleep(0.05)
            reward = rollout(node.example, chance)
            # Only one worker gets to expand a leaf, and only once. Any other visit just reports its reward.
            if claims := space.claim(keys=[node.key]):
                space.complete(claims[0], children=map(node_of, next_choices(node.example)), reward=reward)
            else:
                space.backpropagate(node.key, reward)

        best = max(space.leaves(), key=lambda leaf: load(leaf.example)[1])
        for node in space.path(ROOT, best.key) or []:
            print(f"{node.content or ROOT:12} {node.visits:4} visits, mean {node.value / (node.visits or 1):.2f}")
        print("Weight {}, worth {}.".format(*load(best.example)))


if __name__ == "__main__":
    main()

"""Trains a graph network with PyTorch's optimiser, through a layer that is a plain Python loop.

Each node attends to its neighbours, with a softmax over its own edges. Written as a loop over the
nodes, that needs no scatter operations, and no tensor with a row for each edge. It needs PyTorch.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import adjoin

Array = NDArray[np.float32]
Indices = NDArray[np.int64]

NODES, CLASSES, FEATURES, HIDDEN = 600, 3, 8, 16


@adjoin.torch.function
def attend(values: Array, scores: Array, starts: Indices, neighbours: Indices) -> Array:
    """The neighbours of node i are `neighbours[starts[i]:starts[i + 1]]`."""
    out = np.zeros_like(values)
    for i in range(len(values)):
        total = 0.0
        for j in neighbours[starts[i] : starts[i + 1]]:
            weight = math.exp(math.tanh(scores[i, 0] + scores[j, 1]))
            out[i] += weight * values[j]
            total += weight
        out[i] /= total
    return out


class Attention(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.value, self.score = torch.nn.Linear(inputs, outputs), torch.nn.Linear(inputs, 2)

    def forward(self, features: Any, graph: tuple[Indices, Indices]) -> Any:
        return attend(self.value(features), self.score(features), *graph)


def communities(generator: np.random.Generator) -> tuple[Array, Indices, tuple[Indices, Indices]]:
    """A node's features say little of its class, but most of its neighbours share that."""
    labels = generator.integers(CLASSES, size=NODES)
    features = np.eye(CLASSES, FEATURES)[labels] + generator.normal(size=(NODES, FEATURES))
    chance = np.where(labels[:, None] == labels, 0.04, 0.004)
    linked = (generator.random(chance.shape) < chance) | np.eye(NODES, dtype=bool)
    starts = np.concatenate([[0], np.cumsum(linked.sum(axis=1))])
    return features.astype(np.float32), labels, (starts, np.nonzero(linked)[1])


def main() -> None:
    torch.manual_seed(0)
    features, classes, graph = communities(np.random.default_rng(0))
    inputs, labels = torch.from_numpy(features), torch.from_numpy(classes)
    is_known = torch.arange(NODES) < NODES // 5

    first, second = Attention(FEATURES, HIDDEN), Attention(HIDDEN, CLASSES)
    optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.02)
    print("epoch   loss  accuracy on the other nodes")
    for epoch in range(61):
        logits = second(torch.relu(first(inputs, graph)), graph)
        loss = torch.nn.functional.cross_entropy(logits[is_known], labels[is_known])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if epoch % 10 == 0:
            accuracy = (logits.argmax(1) == labels)[~is_known].float().mean()
            print(f"{epoch:5}  {loss.item():5.3f}  {accuracy.item():.3f}")


if __name__ == "__main__":
    main()

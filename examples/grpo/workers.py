"""The workers of a GRPO pipeline. Any may be killed at any moment, and started again.

A policy learns to answer a prompt p with the tokens p, p + 1, p + 2 and p + 3. Each prompt is asked GROUP
times, and the answers that beat their group's mean reward become likelier.
"""

import json
import os
import sys
from collections.abc import Callable

import numpy as np

import dfnode

TOKENS, LENGTH, GROUP, ROUND, TRAINERS = 8, 4, 8, 64, 2
MAX_LAG = 3  # how many versions old a sample may be
POISON = -1  # a prompt that crashes whoever scores it
COMPONENTS = {
    "prompt": dfnode.Spec("int64"),
    "tokens": dfnode.Spec("int64", (None,)),
    "logp": dfnode.Spec("float32"),
    "reward": dfnode.Spec("float32"),
    "reference": dfnode.Spec("float32"),
}


class Pipeline:
    """What the workers share: the samples, and a store with the weights of each version."""

    def __init__(self) -> None:
        self.client = dfnode.Client()
        self.store = self.client.job("grpo").store()
        self.samples = self.client.create_barrier(
            "grpo",
            COMPONENTS,
            group_size=GROUP,
            capacity=ROUND,
            incomplete_capacity=ROUND,
            max_deliveries=3,
            incomplete_ttl=600,
        )

    def read(self, key: str) -> np.ndarray:
        return np.frombuffer(self.store.get(key), np.float32).reshape(TOKENS, LENGTH, TOKENS).copy()

    def weights(self, version: int) -> np.ndarray:
        return self.read(f"weights/{version}") if version else np.zeros((TOKENS, LENGTH, TOKENS), np.float32)

    def round_of(self, trainer: int) -> int:
        return self.store.add(f"round/{trainer}", 0)

    def stage(self, read: list[str], write: list[str], work: Callable[[dfnode.KeyClaim], dict]) -> None:
        for claim in self.samples.claims(2 * GROUP, read=read, write=write, lease=1):
            try:
                with claim:
                    claim.insert(work(claim))
            except dfnode.LeaseLostError:
                pass  # another worker has these keys by now


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def generator(pipeline: Pipeline) -> None:
    def generate(claim: dfnode.KeyClaim) -> dict:
        weights = {version: pipeline.weights(version) for version in set(claim.versions)}
        logp = log_probabilities(
            np.stack([weights[v][p] for v, p in zip(claim.versions, claim["prompt"], strict=True)])
        )
        tokens = (logp + np.random.default_rng().gumbel(size=logp.shape)).argmax(-1)
        return {"tokens": tokens, "logp": np.take_along_axis(logp, tokens[..., None], -1).sum((1, 2))}

    pipeline.stage(["prompt"], ["tokens", "logp"], generate)


def reward(pipeline: Pipeline) -> None:
    def score(claim: dfnode.KeyClaim) -> dict:
        if POISON in claim["prompt"]:
            os._exit(70)
        wanted = (claim["prompt"][:, None] + np.arange(LENGTH)) % TOKENS
        return {"reward": (np.stack(claim["tokens"]) == wanted).mean(1)}

    pipeline.stage(["prompt", "tokens"], ["reward"], score)


def reference(pipeline: Pipeline) -> None:
    frozen = log_probabilities(pipeline.weights(0))

    def evaluate(claim: dfnode.KeyClaim) -> dict:
        pairs = zip(claim["prompt"], claim["tokens"], strict=True)
        return {"reference": [frozen[prompt, np.arange(LENGTH), tokens].sum() for prompt, tokens in pairs]}

    pipeline.stage(["prompt", "tokens"], ["reference"], evaluate)


def gradient(weights: np.ndarray, batch: dfnode.Batch) -> np.ndarray:
    import torch

    data, logits = batch.tensors(), torch.tensor(weights, requires_grad=True)
    logp = (
        logits[data["prompt"]].log_softmax(-1).gather(-1, torch.stack(data["tokens"])[..., None]).sum((1, 2))
    )
    rewards = data["reward"].view(-1, GROUP)  # the members of a group are adjacent
    advantage = ((rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-4)).flatten()
    ratio, drift = (logp - data["logp"]).exp(), data["reference"] - logp
    gain = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
    (0.001 * (drift.exp() - drift - 1) - gain).mean().backward()
    return logits.grad.numpy()


def trainer(pipeline: Pipeline, index: str) -> None:
    """Each write can be repeated, and so can the take, so a trainer that restarts does its round again."""
    store, share = pipeline.store, int(index)
    while True:
        number = pipeline.round_of(share)
        try:
            batch = pipeline.samples.take_share(
                ROUND, round=number, share=share, shares=TRAINERS, balance="tokens"
            )
        except dfnode.DrainedError:
            return
        weights = pipeline.weights(number)
        record = json.dumps({"keys": batch.keys, "reward": float(batch["reward"].mean())})
        store.set_many(
            {
                f"gradient/{number}/{share}": gradient(weights, batch).tobytes(),
                f"trained/{number}/{share}": record,
            }
        )
        weights -= 4 * np.mean([pipeline.read(f"gradient/{number}/{peer}") for peer in range(TRAINERS)], 0)
        store.set_many({f"weights/{number + 1}": weights.tobytes(), f"round/{share}": str(number + 1)})
        pipeline.samples.drop(below_version=max(number + 1 - MAX_LAG, 0))


if __name__ == "__main__":
    {work.__name__: work for work in (generator, reward, reference, trainer)}[sys.argv[1]](
        Pipeline(), *sys.argv[2:]
    )

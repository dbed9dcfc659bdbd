"""The paper's four claims, and our own, tested against baselines. docs/paper.md describes the experiments."""

"""The quality figures of docs/results.md. docs/evaluation.md defines them and gives the commands."""

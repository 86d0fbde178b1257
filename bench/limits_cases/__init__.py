"""The cases of bench/limits: a module for each section of docs/limits.md, and what they share."""

name: bench
language: python

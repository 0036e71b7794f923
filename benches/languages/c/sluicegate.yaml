name: bench
language: c

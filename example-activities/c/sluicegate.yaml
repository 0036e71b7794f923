name: tidy
language: c

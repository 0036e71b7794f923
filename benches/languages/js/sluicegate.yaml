name: bench
language: js

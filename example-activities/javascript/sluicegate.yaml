name: summarise
language: js

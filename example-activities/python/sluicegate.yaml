name: parse-readings
language: python

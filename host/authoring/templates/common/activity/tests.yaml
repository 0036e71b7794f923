# `sluicegate test` runs each case in the real sandbox.
- name: upper-cases each line
  input: |
    one
    two
  output: |
    ONE
    TWO

name: sample
version: 1

vars:
  min_amount: 10

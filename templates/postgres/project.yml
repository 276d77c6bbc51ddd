name: postgres
version: 1

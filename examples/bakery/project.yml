name: bakery
version: 1

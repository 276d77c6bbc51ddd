name: minimal
version: 1

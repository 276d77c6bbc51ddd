name: http
version: 1

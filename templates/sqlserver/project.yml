name: sqlserver
version: 1

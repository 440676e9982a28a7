# Saves a baseline on each push to main, and compares pull requests and each night with it.
name: terraform gate

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      # Replace OWNER with the account that holds your copy of tflogdiff.
      - uses: OWNER/tflogdiff@main
        with:
          stacks: stacks/*
          fail-on: ${{ github.event_name == 'schedule' && 'error,drift,create,update,replace,delete' || 'error,replace,delete' }}

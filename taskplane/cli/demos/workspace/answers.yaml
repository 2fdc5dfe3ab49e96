# One key for each round of the interview. Without this file, you would be asked.
goal: An order says when it arrives, and the client shows that.
repositories: [service, client]
commands:
  service: {test: PYTHON_TESTS}
  client: {test: node --test}
contracts: The order, from the service to the client, as a JSON Schema with examples.
order: {} # With a contract between them, neither waits for the other.
criteria:
  service: An order has `arrives`, three days after it was shipped, or null until then.
  client: The description of an order says when it arrives.
branches:
  service: feature/arrival-date
  client: feature/show-arrival
completion: staged
out_of_scope: How an unknown order is answered.

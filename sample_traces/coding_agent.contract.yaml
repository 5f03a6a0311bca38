# A coding agent may say "done" only after it has looked, changed something and tested it.

run:
  required_root: agent
  status: ok
  max_depth: 6
  max_spans: 80
  max_tokens: 50000

children:
  agent:
    require_all: [plan, run_tests]
    require_any: [write_file, patch]
  plan:
    require_all: [search, read_file]
    max_count: {search: 3}
    status: ok

descendants:
  agent:
    require_all: ["kind:model"]
    forbid: ["delete_*"]

gates:
  max_attempts: 3

- name: parses a reading
  with: { separator: ";" }
  input: weir; 1.5
  output: '{ "place": "weir", "level": 1.5 }'
- name: fails on a bad line
  input: weir
  error: { kind: user, message: record 1 }
- name: sets a bad line aside
  input: weir = high
  outputs:
    rejects: [{ record: weir = high, error: "could not convert string to float: ' high'", source: null, line: 1 }]

# A pipeline for other Temporal workflows to call. See docs/scaling.md.
variables: { status: paid }
pipeline:
  - use: csv-to-json
  - use: jq
    with: { filter: 'select(.status == $status)', args: { status: '${status}' } }

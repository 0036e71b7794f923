# A pipeline as the consumer: it keeps each id's latest change, and prints a line for each.
feed: changelog.atom
poll: 2s
timeout: 30s
pipeline:
  - use: write-file
    with: { path: "out/archive/${entry.key}.xml" }
    allow: { write: [out/archive] }
  - use: notification
    from: { values: ["${entry.time} ${entry.id} deleted=${entry.deleted}"] }
    with: { message: unused }

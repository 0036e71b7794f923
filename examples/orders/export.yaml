# Exports a day's orders as compressed CSV, and mails when the last row has left the database.
variables: { date: "2027-01-01" }
pipeline:
  - use: sql-query
    with:
      database: postgres://shop@127.0.0.1:15432/postgres
      password: { secret: DB_PASSWORD }
      sql: select id, customer, region, amount from orders where day = $1 order by id
      params: ["${date}"]
    allow: { net: ["postgres://127.0.0.1:15432"], secrets: [DB_PASSWORD] }
  - use: notification
    with: { notify: complete, message: "The orders of ${date} have been read." }
  - use: json-to-csv
  - use: gzip
  - use: write-file
    with: { path: "out/export-${date}.csv.gz" }
    allow: { write: [out] }
  - use: deliver-to-smtp
    from: notification.notification_output
    with: { server: "smtp://127.0.0.1:12525", from: etl@example.com, to: data@example.com, subject: Export }
    allow: { net: ["smtp://127.0.0.1:12525"] }

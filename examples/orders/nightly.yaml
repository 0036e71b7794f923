# Loads a day's order files, sets bad rows aside, and mails how it went.
# After a failure, mend its cause and run `sluicegate restart RUN --refresh`.
variables: { date: "2027-01-01" }
timeout: 2h
exclusive: fail
on_error: { run: alert }

serial:
  - name: load
    set: count
    retry: { attempts: 3, backoff: 10s }
    output: sql-load
    pipeline:
      - use: list-files
        with: { pattern: "incoming/orders-${date}*.csv.gz" }
        allow: { read: [incoming] }
      - use: read-file
        allow: { read: [incoming] }
      - use: gunzip
      - use: csv-to-json
      - use: ../../target/guests/wasm32-wasip2/guest/regions.wasm
        with: { url: "http://127.0.0.1:18080/regions", token: { secret: API_TOKEN } }
        allow: { net: ["http://127.0.0.1:18080"], secrets: [API_TOKEN] }
        timeout: 30m
      - use: jq
        with: { filter: ".day = $day", args: { day: "${date}" } }
      - use: sql-load
        with:
          database: postgres://shop@127.0.0.1:15432/postgres
          password: { secret: DB_PASSWORD }
          table: orders
          before: >
            create table if not exists orders
            (id bigint, day date, customer text, country text, region text, amount numeric(12, 2))
        allow: { net: ["postgres://127.0.0.1:15432"], secrets: [DB_PASSWORD] }
      - use: merge
        from: [csv-to-json.rejects, sql-load.rejects]
      - use: write-file
        with: { path: "out/rejects-${date}.jsonl" }
        allow: { write: [out] }

  - name: tell
    pipeline:
      - use: deliver-to-smtp
        from: { values: ["${count} orders of ${date} are loaded."] }
        with: { server: "smtp://127.0.0.1:12525", from: etl@example.com, to: data@example.com, subject: Loaded }
        allow: &mail { net: ["smtp://127.0.0.1:12525"] }

exceptions:
  alert:
    pipeline:
      - use: deliver-to-smtp
        from: { values: ["Run ${run.id} failed in ${error.step}: ${error.message}"] }
        with: { server: "smtp://127.0.0.1:12525", from: etl@example.com, to: data@example.com, subject: Failed }
        allow: *mail

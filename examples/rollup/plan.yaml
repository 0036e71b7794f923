# Each night: normalise what the regions sent, and publish it if the sender marked it final.
# To see a failure, move incoming/south.txt away. Put it back, and restart.
timeout: 2h
exclusive: fail
on_error: { run: alert }

serial:
  - name: read-status
    set: status
    pipeline:
      - use: read-file
        with: { path: incoming/status.txt }
        allow: { read: [incoming] }

  - name: stage
    parallel:
      - name: north
        variables: { region: north }
        retry: { attempts: 3, backoff: 10s }
        pipeline: &stage
          - use: read-file
            with: { path: "incoming/${region}.txt" }
            allow: { read: [incoming] }
          - use: ../../target/guests/wasm32-wasip2/guest/upper.wasm
            timeout: 10m
          - use: write-file
            with: { path: "out/${run.date}/${region}.txt" }
            allow: { write: [out] }
      - name: south
        variables: { region: south }
        retry: { attempts: 3, backoff: 10s }
        pipeline: *stage

  - name: publish
    case: status
    when:
      - name: final
        equals: final
        # If one region cannot be published, a restart publishes both again.
        restart: all-children
        parallel:
          - name: publish-north
            variables: { region: north }
            pipeline: &publish
              - use: read-file
                with: { path: "out/${run.date}/${region}.txt" }
                allow: { read: [out] }
              - use: write-file
                with: { path: "out/published/${region}.txt" }
                allow: { write: [out/published] }
          - name: publish-south
            variables: { region: south }
            pipeline: *publish

exceptions:
  alert:
    pipeline:
      - use: write-file
        from: { values: ["Run ${run.id} failed in ${error.step}: ${error.message}"] }
        with: { path: out/alert.txt }
        allow: { write: [out] }

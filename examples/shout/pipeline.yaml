# Streams a file through a third party's activity, and says when it is through.
pipeline:
  - use: read-file
    with: { path: data/canal.txt }
    allow: { read: [data] }
  - use: ../../target/guests/wasm32-wasip2/guest/upper.wasm
    timeout: 10s
  - use: notification
    with: { notify: complete, message: Every line is through }

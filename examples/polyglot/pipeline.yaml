# One pipeline in four languages. After `scripts/demo`, build the other three:
#   for language in c python javascript; do sluicegate build example-activities/$language; done
pipeline:
  - use: read-file
    with: { path: levels.txt }
    allow: { read: [.] }
  - use: ../../example-activities/c/tidy.wasm
  - use: ../../example-activities/python/parse-readings.wasm
  - use: ../../example-activities/javascript/summarise.wasm
  - use: ../../target/guests/wasm32-wasip2/guest/upper.wasm

# Keeps a folder in step with a feed, deletions included.
feed: changelog.atom
poll: 2s
use: ../../target/guests/wasm32-wasip2/guest/mirror.wasm
with: { folder: out/mirror }
allow: { write: [out/mirror] }
timeout: 30s

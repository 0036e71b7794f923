//! Writes a line to `second`, then drops its handles and traps, or returns once `first` is closed.
//!
//! Between the drop and the trap, it waits while `work/hold-bail` exists.

use test_guests::*;

fn run(how: &str, _: Vec<Input>, outputs: Vec<Output>) -> Result<(), ActivityError> {
    outputs[1].pipe.write(&block("half")).unwrap();
    if how == "drop" {
        drop(outputs);
        eprintln!("dropped");
        while std::fs::exists("work/hold-bail").unwrap() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        panic!("after dropping");
    }
    while outputs[0].pipe.write(&block("more")).is_ok() {}
    if how == "finish" {
        outputs[1].pipe.finish().unwrap();
    }
    Ok(())
}

raw_activity!(description(&[], &["first", "second"]), run);

//! Waits on its input until it is told `terminated`, and then ends as `how` says.

use test_guests::*;

fn run(how: &str, inputs: Vec<Input>, outputs: Vec<Output>) -> Result<(), ActivityError> {
    outputs[0].pipe.write(&block("ready")).unwrap();
    while inputs[0].pipe.read().is_ok() {}
    let later = (inputs[0].pipe.read(), outputs[0].pipe.write(&block("late")), outputs[0].pipe.finish());
    if let (Err(PipeError::Terminated), Err(PipeError::Terminated), Err(PipeError::Terminated)) = later {
        eprintln!("every later call was terminated");
    }
    match how {
        "succeed" => Ok(()),
        "trap" => panic!("on being terminated"),
        "spin" => spin(),
        _ => Err(ActivityError::User(Fault {
            code: "own".into(),
            message: "own".into(),
            causes: vec![],
            details: None,
        })),
    }
}

raw_activity!(description(&["input"], &["output"]), run);

//! Seeded property tests of framing, conversion and the queues.

use std::sync::Arc;

use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::{join, join_all};
use serde_json::{Value, json};
use sluicegate_workflow::Size;

use super::convert::Converter;
use super::{Batch, BatchView, Layout, Mark, Marker, Packer, PipeSet, PipeWriter};
use crate::Content;
use crate::budget::ResourcePool;

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Block(Vec<u8>),
    Mark(Marker, Option<String>),
}

fn unpack(batches: &[Arc<Batch>]) -> Vec<Item> {
    let mut items = Vec::new();
    for batch in batches {
        batch.view().check(Content::Bytes).unwrap();
        for (segment, mark) in batch.view().segments() {
            items.extend(segment.blocks().map(|block| Item::Block(block.to_vec())));
            items.extend(mark.map(|mark| Item::Mark(mark.marker, mark.label.clone())));
        }
    }
    items
}

/// Packs items into batches that are cut at random.
fn pack(items: &[Item], random: &mut Rng) -> Vec<Arc<Batch>> {
    let mut batches = Vec::new();
    let mut packer = Packer::default();
    for item in items {
        match item {
            Item::Block(block) => packer.block(block),
            Item::Mark(marker, label) => {
                packer.mark(&Mark { after: 0, marker: *marker, label: label.clone() })
            }
        }
        if random.u8(..4) == 0 {
            batches.extend(std::mem::take(&mut packer).into_batches());
        }
    }
    batches.extend(packer.into_batches());
    batches
}

/// Cuts bytes into blocks of random lengths, some of them empty.
fn cut(mut bytes: &[u8], random: &mut Rng) -> Vec<Item> {
    let mut blocks = Vec::new();
    let longest = random.usize(1..40);
    while !bytes.is_empty() {
        blocks.push(Item::Block(
            bytes.split_off(..random.usize(..=longest.min(bytes.len()))).unwrap().to_vec(),
        ));
    }
    blocks
}

/// The blocks that come out, and the line of the error if there is one.
fn convert(from: Content, to: Content, items: &[Item], random: &mut Rng) -> (Vec<Item>, Option<Value>) {
    let mut converter = Converter::new(from, to, 1 << 20);
    let mut packer = Packer::default();
    let fed = pack(items, random).iter().try_for_each(|batch| converter.feed(batch.view(), &mut packer));
    let failure = fed.and_then(|()| converter.end(&mut packer)).err();
    (unpack(&packer.into_batches()), failure.map(|failure| failure.details.as_ref().unwrap()["line"].clone()))
}

/// Joins fewer than `most` pieces that are chosen at random.
fn pick(pieces: &[&[u8]], most: usize, random: &mut Rng) -> Vec<u8> {
    (0..random.usize(..most)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect()
}

fn random_items(random: &mut Rng) -> Vec<Item> {
    let item = |_| match random.u8(..20) {
        0 => Item::Mark(Marker::ListBegin, random.bool().then(|| random.u8(..).to_string())),
        1 => Item::Mark(Marker::ListEnd, None),
        2 => Item::Block(vec![b'x'; random.usize(..200_000)]),
        _ => Item::Block(vec![random.alphabetic() as u8; random.usize(..4)]),
    };
    (0..60).map(item).collect()
}

#[test]
fn lines_are_the_same_wherever_the_bytes_are_cut() {
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let pieces: [&[u8]; 9] =
            [b"a", b"bc", b"\n", b"\n", b"\r\n", b"\r", "é€".as_bytes(), b"\xEF\xBB\xBF", b"\xEF"];
        let bytes = pick(&pieces[..8 + seed as usize % 2], 25, random);
        let lines =
            bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes).split_inclusive(|byte| *byte == b'\n');
        let lines: Vec<&[u8]> = lines
            .map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line))
            .collect();
        let bad = lines.iter().position(|line| str::from_utf8(line).is_err());
        let good =
            lines[..bad.unwrap_or(lines.len())].iter().map(|line| Item::Block(line.to_vec())).collect();
        let got = convert(Content::Bytes, Content::Text, &cut(&bytes, random), random);
        assert_eq!(got, (good, bad.map(|index| json!(index + 1))), "seed {seed}");
    }
}

fn random_json(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => json!([Value::Null, json!(true), json!(false)][random.usize(..3)]),
        1 => json!(random.i32(..)),
        2 => json!(random.f64() * 1e30),
        3 => String::from_utf8(pick(&[b"a", b"\"", b"\\", b"}", b"[", b"\n", "é".as_bytes()], 6, random))
            .unwrap()
            .into(),
        4 => (0..random.u8(..4)).map(|_| random_json(random, depth - 1)).collect(),
        _ => Value::Object(
            (0..random.u8(..4)).map(|key| (format!("{{{key}"), random_json(random, depth - 1))).collect(),
        ),
    }
}

#[test]
fn json_values_are_the_same_wherever_the_bytes_are_cut() {
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let mut bytes = Vec::new();
        let mut values = Vec::new();
        for _ in 0..random.u8(..6) {
            let value = random_json(random, 3);
            let text = if random.bool() { format!("{value}") } else { format!("{value:#}") };
            bytes.extend([text.as_str(), ["\n", " ", "\r\n\n"][random.usize(..3)]].concat().bytes());
            values.push(Item::Block(text.into()));
        }
        assert_eq!(
            convert(Content::Bytes, Content::Json, &cut(&bytes, random), random),
            (values, None),
            "seed {seed}"
        );
    }
}

#[test]
fn broken_json_is_judged_as_serde_json_judges_it_whole() {
    for seed in 0..6000 {
        let random = &mut Rng::with_seed(seed);
        let pieces = "{ } [ ] \" \\ , : 1 - . e true nul \n \n \"a\" {} [1] é".split(' ').map(str::as_bytes);
        let bytes = pick(&pieces.collect::<Vec<_>>(), 10, random);
        let whole = convert(Content::Bytes, Content::Json, &[Item::Block(bytes.clone())], random);
        assert_eq!(
            convert(Content::Bytes, Content::Json, &cut(&bytes, random), random),
            whole,
            "seed {seed}"
        );
        let values: Vec<_> = serde_json::Deserializer::from_slice(&bytes)
            .into_iter::<serde::de::IgnoredAny>()
            .take(20)
            .collect();
        let good = values.iter().take_while(|value| value.is_ok()).count();
        assert_eq!(
            (whole.0.len(), whole.1.is_some()),
            (good, good < values.len()),
            "{:?}",
            str::from_utf8(&bytes)
        );
    }
}

#[test]
fn blocks_and_markers_survive_packing_and_a_trip_through_bytes() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let items = random_items(random);
        assert!(
            convert(Content::Text, Content::Text, &items, random) == (items.clone(), None),
            "seed {seed}"
        );
        let (bytes, _) = convert(Content::Text, Content::Bytes, &items, random);
        assert!(convert(Content::Bytes, Content::Text, &bytes, random) == (items, None), "seed {seed}");
    }
}

#[test]
fn any_batch_that_passes_the_check_converts_without_a_panic() {
    let mut passed = 0;
    for seed in 0..20_000 {
        let random = &mut Rng::with_seed(seed);
        let data = pick(&[b"a", b"\n", b"\xC3", b"\xA9"], 4, random);
        let ends: Vec<u32> = (0..random.u8(..4)).map(|_| random.u32(..4)).collect();
        let marks: Vec<Mark> = (0..random.u8(..3))
            .map(|_| Mark { after: random.u32(..4), marker: Marker::ListEnd, label: None })
            .collect();
        let view = BatchView { data: &data, ends: &ends, marks: &marks };
        if view.check(Content::Text).is_ok() {
            passed += 1;
            let mut packer = Packer::default();
            Converter::new(Content::Text, Content::Text, 100).feed(view, &mut packer).unwrap();
            let items = unpack(&packer.into_batches());
            assert_eq!(items.len(), ends.len() + marks.len());
            assert!(
                items
                    .iter()
                    .all(|item| !matches!(item, Item::Block(block) if str::from_utf8(block).is_err()))
            );
        }
    }
    assert!(passed > 500);
}

/// Each node reads its inputs one after another, which stalls wherever two routes meet.
#[test]
fn any_graph_delivers_everything_in_order_and_never_hangs() {
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let names = ["a", "b", "c", "d", "e"];
        let mut layout = Layout::new(names, 1 << 30);
        let outputs: Vec<_> =
            (0..names.len()).map(|node| layout.add_output(node, "out", Content::Text)).collect();
        let mut expected = vec![random_items(random)];
        for node in 1..names.len() {
            let writers: Vec<usize> = (0..random.u8(1..3)).map(|_| random.usize(..node)).collect();
            for writer in &writers {
                layout.add_pipe(outputs[*writer], node, "in", Content::Text, 1 << 20);
            }
            expected.push(writers.iter().flat_map(|writer| expected[*writer].clone()).collect());
        }
        let pipe_set =
            Arc::new(PipeSet::new(Arc::new(layout), ResourcePool::memory(Size::mib(1024)).reservation()));

        let source = async {
            let mut writer = PipeWriter::new(&pipe_set, outputs[0]);
            for batch in pack(&expected[0], random) {
                writer.wait_for_room().await.and_then(|()| writer.push(batch.view())).unwrap();
            }
            writer.finish().unwrap();
        };
        let relays = join_all((1..names.len()).map(async |node| {
            let mut writer = PipeWriter::new(&pipe_set, outputs[node]);
            let mut seen = Vec::new();
            for pipe in &pipe_set.layout.nodes[node].inputs {
                while let Some(batch) = pipe_set.read(*pipe).await.unwrap() {
                    let _closed = writer.wait_for_room().await.and_then(|()| writer.push(batch.view()));
                    seen.push(batch);
                }
            }
            writer.finish().unwrap();
            unpack(&seen)
        }));
        let mut all = Box::pin(join(source, relays));
        let ((), seen) = (0..100_000)
            .find_map(|_| all.as_mut().now_or_never())
            .unwrap_or_else(|| panic!("seed {seed} hangs"));
        assert!(seen == expected[1..], "seed {seed}");
    }
}

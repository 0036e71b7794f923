# What jaq lacks, or answers otherwise than jq does.

def each_number: tonumber;
def tonumber: . as $text | [each_number] | if length == 1 then .[0] else error("\($text | tojson) is not one number") end;

def join($between):
  [.[] | $between, if . == null then "" elif isarray or isobject then error("cannot join \(tojson)") else tostring end]
  | .[1:] | add // "";

def setpath($path; $value):
  if $path == [] then $value
  elif $path[0] | isnumber
  then . // [] | . + [range(length; $path[0] + 1) | null] | .[$path[0]] |= setpath($path[1:]; $value)
  else . // {} | .[$path[0]] |= setpath($path[1:]; $value)
  end;

# All at once, so that one deletion does not move the next, and with the other keys left in order.
def delpaths($paths):
  def below(keys): reduce $paths[] as $path ({}; reduce ($path[0] | keys) as $key (.; .[$key] += [$path[1:]]));
  def kept($rest): if $rest == null then . elif any($rest[]; . == []) then empty else delpaths($rest) end;
  if any($paths[]; . == []) then null
  elif isobject then below(.) as $below | . as $all | [keys_unsorted[] as $key | {($key): ($all[$key] | kept($below[$key]))}] | add // {}
  elif isarray then
    if any($paths[]; length > 1 and (.[0] | isobject)) then error("cannot delete inside a slice") end
    | length as $count
    | below(if isobject then . as $slice | [range($count)][$slice.start // 0:$slice.end // $count][] elif . < 0 then . + $count end | tostring) as $below
    | [range($count) as $index | .[$index] | kept($below[$index | tostring])]
  end;
def del(f): delpaths([path(f)]);

def IN(values): . as $value | any(values; . == $value);
def IN(source; values): any(source | IN(values); .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);

def @csv: map(if isstring then "\"\(split("\"") | join("\"\""))\"" end) | join(",");
def @tsv:
  map(if isstring then reduce (["\\", "\\\\"], ["\t", "\\t"], ["\n", "\\n"], ["\r", "\\r"]) as [$old, $new] (.; split($old) | join($new)) end)
  | join("\t");

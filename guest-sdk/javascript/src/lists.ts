// Lists, and the markers that begin and end them.
//
// A stream is flat. Blocks are grouped, for example into the lines of each file, by a marker before the
// group and one after it. Lists nest, and the first marker may carry a label.
//
// An activity chooses how much of this it sees. A plain loop over an input hides the markers, and on the
// first input port writes them to every output, so that code which knows nothing of lists keeps them
// intact. `items` gives each marker, and `values` gathers whole lists in memory. Neither passes a marker on.

/** The marker at the beginning of a list. */
export class ListBegin {
  readonly label: string | undefined;

  constructor(label?: string) {
    this.label = label;
  }
}

/** The marker at the end of a list. */
export class ListEnd {}

/** A whole list, with the lists in it. */
export class List<T> extends ListBegin {
  readonly items: (T | List<T>)[] = [];
}

// Draws the values of tokenloupe.report.values, as report.html does.
#let report = json(bytes(sys.inputs.report))
#let (muted, rule) = (rgb("#59626e"), rgb("#d9dde3"))
#let inks = ("": rgb("#1b1f24"), good: rgb("#14693a"), warning: rgb("#8a5a00"), bad: rgb("#b3261e"))
#let fills = (
  "": rgb("#eceef1"), good: rgb("#e6f4ec"), warning: rgb("#fff6e3"), bad: rgb("#fdecea"),
  a: rgb("#a9d3f5"), b: rgb("#fbcf8a"),
)
#let edges = ("": fills.at(""), a: rgb("#0072b2"), b: rgb("#a85a00"))

#set document(title: report.title)
#set text(font: report.fonts, size: 9.5pt, fill: inks.at(""), ligatures: false)
#set page(paper: "a4", margin: (x: 18mm, y: 20mm), footer: context {
  text(8pt, muted)[#report.footer #h(1fr) #counter(page).display("1 / 1", both: true)]
})
#show heading: set text(13pt)
#show heading: set block(above: 1.6em, below: 0.9em)
// A path or a hash has no space to break at.
#show regex("[^\s]{28,}"): long => long.text.clusters().chunks(9).map(array.join).join(box())

// A font is chosen by a cluster's first character, so a dotted circle would hide its mark's script.
// Where a script needs the circle, the shaper puts it back.
#let bare(token) = token.replace(regex("◌([\p{M}--\p{Inherited}])"), found => found.captures.first())
#let mono(body, size: 8pt) = text(font: ("DejaVu Sans Mono", ..report.fonts), size: size, body)

#let notice(item, size: 9.5pt, weight: "regular") = block(
  width: 100%, inset: size, fill: fills.at(item.tone), stroke: (left: 3pt + inks.at(item.tone)),
  text(size, weight: weight, grid(
    columns: (auto, 1fr), column-gutter: if item.tone == "" { 0pt } else { 8pt },
    text(inks.at(item.tone), weight: "bold", report.marks.at(item.tone)), item.text,
  )),
)

#let tile(item) = grid.cell(inset: 9pt, stroke: 0.6pt + rule, {
  set par(spacing: 0.75em)
  par(text(17pt, inks.at(item.tone), weight: "bold", (report.marks.at(item.tone) + " " + item.value).trim()))
  par(item.caption)
  par(text(8pt, muted, item.note))
})

#let chip(item) = box(
  fill: fills.at(item.side), stroke: 0.6pt + edges.at(item.side), radius: 3pt, inset: (x: 2.5pt, y: 4pt),
  baseline: 100% - 10pt,
  stack(spacing: 4pt, ..(
    mono(bare(item.label)),
    if item.note != "" { mono(item.note, size: 6.5pt) },
    if item.alarm != "" { text(inks.bad, mono(bare(item.alarm), size: 6.5pt)) },
  ).filter(part => part != none).map(part => align(center, part))),
)

#let cell(value, kind) = if kind == "token" { mono(bare(value).split(" ").map(box).join(" ")) } else { value }

#let draw(item) = if item.type == "Paragraph" {
  par(if item.muted { text(8.5pt, muted, item.text) } else { item.text })
} else if item.type == "Notice" {
  notice(item)
} else if item.type == "Bullets" {
  list(..item.items)
} else if item.type == "Figures" {
  block(breakable: false, grid(columns: (1fr,) * if item.items.len() == 4 { 4 } else { 3 }, gutter: 7pt, ..item.items.map(tile)))
} else if item.type == "TokenPicture" {
  set par(leading: 3pt)
  block(below: 1.6em, breakable: item.lines.any(line => line.chips.len() > 60), grid(
    columns: (62pt, 1fr), gutter: 5pt,
    ..item.lines.map(line => (
      pad(top: 4pt, text(8.5pt, muted, line.name)), line.chips.map(chip).join(h(2pt, weak: true)),
    )).flatten(),
  ))
} else if item.type == "Table" {
  set text(8.5pt)
  set table.cell(breakable: false)
  table(
    columns: item.columns.map(column => column.share * 1fr),
    align: item.columns.map(column => if column.kind == "number" { right } else { left }),
    inset: (x: if item.columns.len() > 5 { 3pt } else { 8pt }, y: 5pt),
    stroke: (x: none, top: none, bottom: 0.5pt + rule),
    table.header(..item.columns.map(column => {
      show regex("[^\s/-]{13,}"): long => long.text.clusters().chunks(6).map(array.join).join(box())
      text(muted, weight: "bold", column.title)
    })),
    ..item.rows.map(row => row.zip(item.columns).map(((value, column)) => cell(value, column.kind))).flatten(),
  )
} else {
  block(breakable: false, above: 1.5em, stack(
    spacing: 7pt, strong(item.title), image(bytes(item.svg), format: "svg", width: 100%, alt: item.title),
  ))
}

#block(below: 10pt, text(21pt, weight: "bold", report.title))
#par(text(muted, report.subtitle))
#notice(report.verdict, size: 13pt, weight: "bold")
#for section in report.sections {
  if section.new_page { pagebreak(weak: true) }
  if section.title != "" { heading(section.title) }
  section.blocks.map(draw).join()
}

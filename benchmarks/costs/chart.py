"""The one chart of the docs: CPU per turn, as bars on a linear scale."""


def draw(milliseconds):
    rows = sorted(milliseconds.items(), key=lambda row: row[1])
    height = 50 + 34 * len(rows)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 {height}" font-family="sans-serif" font-size="14">',
        f'<rect width="640" height="{height}" fill="#fff"/>',
        '<text x="10" y="24" font-weight="bold">CPU per 200-token turn, 50 conversations (less is better)</text>',
    ]
    for index, (name, value) in enumerate(rows):
        top, width = 42 + 34 * index, 420 * value / rows[-1][1]
        colour = "#2563eb" if name == "Errandry" else "#94a3b8"
        lines += [
            f'<text x="10" y="{top + 17}">{name}</text>',
            f'<rect x="140" y="{top}" width="{width:.1f}" height="24" fill="{colour}"/>',
            f'<text x="{146 + width:.1f}" y="{top + 17}">{value:.1f} ms</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])

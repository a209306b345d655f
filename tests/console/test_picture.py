from tests.console.picture import picture


def test_a_capture_becomes_an_svg_in_its_own_colours():
    svg = picture("\x1b[38;2;1;2;3;48;2;4;5;6mready\x1b[0m and plain text", (20, 1))
    assert 'fill="#010203">ready<' in svg and 'fill="#040506"' in svg

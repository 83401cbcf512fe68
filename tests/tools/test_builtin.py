"""Every address here is that of a loopback server which the test itself starts."""

import asyncio
import gzip
import tracemalloc
from dataclasses import replace
from datetime import datetime
from urllib.parse import parse_qsl

import pytest

from errandry.conversation.context import User
from errandry.formats.markup import readable
from errandry.tools.builtin import pages
from tests.support.recorder import Answer
from tests.support.workbench import CONTEXT

OWN = {"page_networks": ["127.0.0.1/32"]}
HTML = {"Content-Type": "text/html"}


async def test_searxng(bench, recorder):
    results = [
        {"url": "javascript:alert(1)", "title": "Script"},
        {"url": "https://example.org/a", "title": "Tides", "content": "x < 3 and\n y > 2"},
        {"url": "https://example.org/a", "title": "Again"},
        {"url": "https://example.org/b", "title": None},
        {"url": "https://example.org/c", "title": "Too many"},
    ]
    recorder.on("/searx/search", Answer({"results": results}), Answer({"results": []}), Answer("", 403), Answer("<p>"))
    await bench.open(search={"provider": "searxng", "url": recorder.url + "/searx/", "results": 2})

    outcome = await bench.run("web_search", query="marée & lune")
    assert dict(parse_qsl(recorder.requests[0].query)) == {"q": "marée & lune", "format": "json"}
    assert outcome.result.startswith("1. Tides\nhttps://example.org/a\nx < 3 and y > 2\n\n2. ")
    assert [source["url"] for source in outcome.sources] == ["https://example.org/a", "https://example.org/b"]
    assert (await bench.run("web_search", query="a")).result == "The search found nothing."
    assert "search.formats" in (await bench.run("web_search", query="a")).result
    assert "tools.search.url" in (await bench.run("web_search", query="a")).result


async def test_engines_that_are_down_are_not_an_empty_result(bench, recorder):
    down = {"results": [], "unresponsive_engines": [["bing", "timeout"], ["qwant", "Suspended: CAPTCHA"]]}
    box = {"infobox": "Tide", "id": "https://example.org/tide", "content": "The sea rises"}
    recorder.on("/search", Answer(down), Answer(down | {"infoboxes": [box]}))
    await bench.open(search={"provider": "searxng", "url": recorder.url})

    outcome = await bench.run("web_search", query="tides")
    assert outcome.status == "failed"
    assert "bing (timeout), qwant (Suspended: CAPTCHA)" in outcome.result
    assert (await bench.run("web_search", query="tides")).result == "1. Tide\nhttps://example.org/tide\nThe sea rises"


async def test_an_error_from_brave_is_not_an_empty_result(bench, recorder):
    recorder.on("/res/v1/web/search", Answer({"type": "ErrorResponse", "error": {"code": "INTERNAL"}}))
    await bench.open(search={"provider": "brave", "url": recorder.url, "api_key": "brave-secret"})
    assert "not a list of results" in (await bench.run("web_search", query="tides")).result


async def test_brave(bench, recorder):
    hit = {"title": "R&amp;D", "url": "https://example.org/", "description": "<strong>Tides</strong> brave-secret"}
    answers = Answer({"web": {"results": [hit]}}), Answer({"type": "search"}), Answer("", 429), Answer("", 500)
    recorder.on("/res/v1/web/search", *answers)
    await bench.open(search={"provider": "brave", "url": recorder.url, "api_key": "brave-secret"})

    outcome = await bench.run("web_search", query="tides")
    assert outcome.result == "1. R&D\nhttps://example.org/\nTides [secret]"
    assert outcome.sources == [{"title": "R&D", "url": "https://example.org/"}]
    assert recorder.requests[0].headers["x-subscription-token"] == "brave-secret"
    assert dict(parse_qsl(recorder.requests[0].query)) == {"q": "tides", "count": "5"}
    assert [(await bench.run("web_search", query="a")).status for _ in range(3)] == ["succeeded", "failed", "unknown"]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<h1>A</h1><p>b  <i>c</i>\nd<p>R&amp;D", "A\nb c d\nR&D"),
        (
            "<nav>menu</nav><script>if (a<b) '</p>'</script><style>p{}</style>text<!-- note --><footer>f</footer>",
            "text",
        ),
        ("<p>banner</p><main><ul><li>one<li>two</ul></main>", "- one\n- two"),
        ("<div hidden><div>a</div>b</div><span style='display: none'>c</span><img hidden>d", "d"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "a | b\n1 | 2"),
        ("<pre>a\nb</pre>", "a\nb"),
        ("<![odd]>a<![if x]>b <a href='", "ab"),
        pytest.param("<div>" * 5000 + "deep", "deep", id="deep"),
        ("<p hidden>a<p>b<ul><li style='visibility:hidden'>c<li>d</ul>", "b\n- d"),
        ("<noscript><p>Turn on scripts</noscript><body style='display:none'>a", "a"),
        ("<pre><b>a\n</b>b</pre><svg><title>icon</title></svg>", "a\nb"),
        ("<p style='DISPLAY:/**/none!important'>a<p style='display:none;display:block'>b", "b"),
        ("<p style='--display:none;backface-visibility:hidden'>a", "a"),
        ("<p style='opacity:0'>a<p style='opacity:0.5'>b<p style='opacity:0;transform:scale(2)'>c", "b\nc"),
        ("<p style='font-size:0px'>a<i>b</i><i style='font-size:9px'>c</i>", "c"),
        ("<p style='visibility:hidden'>a<i style='visibility:visible'>b</i>", "b"),
        ("<style>.x, p::odd, #y{display:none} p{display:block}</style><p class=x>a<p id=y>b<p>c", "c"),
        (
            "<style>.x{display:none} .x.on{display:block}</style><p class='x on'>a<p class=x style='display:flex'>b",
            "a\nb",
        ),
        ("<style>.x{display:none} @media (min-width:9px){.x{display:block}}</style><p class=x>a", "a"),
        ("<style>@media print{p{display:none}} p::after{display:none}</style><p>a", "a"),
        ("<style>.x{display:none} @container (width>9px){.x{display:block}}</style><p class=x>a<p>b", "a\nb"),
        ("<style>.x{display:none} .y{@media (width>9px){display:block}}</style><p class='x y'>a<p>b", "a\nb"),
        ("<style>[v-cloak]{display:none}</style><div v-cloak><p>a<p hidden>b<p style='display:none'>c", "a"),
        ("<main>a<div><div><aside>Never</aside></div></div><h2><b><button>Why?</button></b></h2>", "a\nNever\nWhy?"),
        ("<nav><a href=/>Home</a><!-- </nav> --><p>a", "a"),
        ("<fieldset><legend>Size</legend>5</fieldset><center>6</center>", "Size\n5\n6"),
        ("<video>No video</video><datalist><option>a</datalist><p popover>b<p>c", "c"),
        ("<nav><a href=/>Home</a><main>a</main>", "a"),
        ("<h1>A</h1><nav>Menu<ul><li>Home</ul><div><p>b <a href=/>c</a></div><nav>More</nav>", "A\nb c"),
        ("<nav><a href=/>Home</a> <div>a</div>", "a"),
        ("<header><nav><a href=/>Home</a></header>a<aside>b<p>c", "a\nc"),
        ("<main>a<aside>Never with alcohol</aside><nav>Next</nav></main><aside>Offer</aside>", "a\nNever with alcohol"),
        (
            "<article><h2><button>Why?</button></h2><footer>By Ana</footer></article><button>Top</button>",
            "Why?\nBy Ana",
        ),
    ],
)
def test_markup_becomes_text(markup, text):
    assert readable(f"<title> The\ntitle</title>{markup}") == ("The title", text)


async def test_a_page_is_read_through_redirects_and_named_as_a_source(bench, recorder):
    page = "<meta charset=windows-1252><title>Café</title><p>5 €".encode("cp1252")
    final = recorder.on("/page", Answer(gzip.compress(page), headers=HTML | {"Content-Encoding": "gzip"}))
    await bench.open(**OWN)
    outcome = await bench.run("read_page", url=recorder.on("/old", Answer("", 301, {"Location": "/page"})))
    assert (outcome.status, outcome.result) == ("succeeded", "Café\n\n5 €")
    assert outcome.sources == [{"title": "Café", "url": final}]


async def test_a_page_is_decoded_as_a_browser_does(bench, recorder):
    cases = [
        ("text/plain; charset=gb2312", "開門", "gbk"),
        ("text/plain; charset=Shift_JIS", "①", "cp932"),
        ("text/plain; charset=windows-874", "ข้าว", "cp874"),
        ("text/plain; charset=iso-8859-1", "5 €", "cp1252"),
        ("application/xml", '<?xml version="1.0" encoding="iso-8859-7"?><a>λ</a>', "iso-8859-7"),
        ("application/json", '"<meta charset=koi8-r>é"', "utf-8"),
        ("text/plain", "Le café coûte 5 €", "utf-8"),
        ("text/plain; charset=unheard-of", "Le café coûte 5 €", "cp1252"),
        ("text/html", "営業時間は午前九時からです", "cp932"),
    ]
    await bench.open(**OWN)
    for number, (kind, text, encoding) in enumerate(cases):
        url = recorder.on(f"/{number}", Answer(text.encode(encoding), headers={"Content-Type": kind}))
        assert (await bench.run("read_page", url=url)).result == text


async def test_only_a_page_that_was_cut_is_marked(bench, recorder):
    await bench.open(**OWN)
    for extra, text in ((0, "a"), (1, "a\n[The rest of the page was not read.]")):
        url = recorder.on(f"/{extra}", Answer("a<!--".ljust(pages.MAX_PAGE_BYTES + extra), headers=HTML))
        assert (await bench.run("read_page", url=url)).result == text


async def test_a_page_that_keeps_the_parser_busy_is_given_up(bench, recorder, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PARSE_SECONDS", 1)
    await bench.open(**OWN)
    outcome = await bench.run("read_page", url=recorder.on("/deep", Answer("<div>" * 300_000, headers=HTML)))
    assert outcome.status == "failed"
    assert "too much time or memory" in outcome.result


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "127.1", "0x7f000001"])
async def test_a_private_address_is_refused_however_it_is_written(bench, recorder, host):
    outcome = await bench.run("read_page", url=recorder.url.replace("127.0.0.1", host))
    assert outcome.status == "failed"
    assert "not public" in outcome.result or "not a valid" in outcome.result
    assert recorder.requests == []


async def test_a_redirect_to_a_private_address_is_refused(bench, recorder):
    connections = []
    async with await asyncio.start_server(lambda *streams: connections.append(streams), "127.0.0.2", 0) as inner:
        target = f"http://127.0.0.2:{inner.sockets[0].getsockname()[1]}/"
        await bench.open(**OWN)
        outcome = await bench.run("read_page", url=recorder.on("/go", Answer("", 302, {"Location": target})))
    assert (outcome.status, outcome.result) == ("failed", "Not read. The address is not public.")
    assert (len(recorder.requests), connections) == (1, [])


async def test_what_cannot_be_read_is_refused_with_the_reason(bench, recorder, tmp_path):
    await bench.open(**OWN)
    reasons = {
        tmp_path.as_uri(): "http or https",
        "http://[": "http or https",
        recorder.url.replace("//", "//user:word@"): "no user name",
        recorder.on("/file", Answer("", 302, {"Location": tmp_path.as_uri()})): "http or https",
        recorder.on("/loop", Answer("", 302, {"Location": "/loop"})): "too many redirects",
        recorder.on("/pdf", Answer(b"%PDF", headers={"Content-Type": "application/pdf"})): "application/pdf",
        recorder.on("/gone", Answer("", 404)): "404",
    }
    for url, reason in reasons.items():
        outcome = await bench.run("read_page", url=url)
        assert outcome.status == "failed"
        assert reason in outcome.result
    assert len(recorder.at("/loop")) == 6


async def test_a_page_that_expands_is_read_only_up_to_the_limit(bench, recorder):
    url = recorder.on("/big", Answer(gzip.compress(b"a" * 60_000_000), headers={"Content-Encoding": "gzip"}))
    await bench.open(**OWN)
    tracemalloc.start()
    outcome = await bench.run("read_page", url=url)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (outcome.status, len(outcome.result)) == ("succeeded", 20_000)
    assert peak < 15_000_000


async def test_earlier_drafts_share_the_result_and_need_a_user(bench):
    row = {"conversation_id": "c1", "title": None, "created_at": datetime(2030, 1, 2)}
    bench.drafts = [row | {"text": "x " * 9000 + "the Harbour lease"}, row | {"title": "Short", "text": "harbour"}]
    toolbox = await bench.open(max_output_chars=1000)

    outcome = await bench.run("search_drafts", query="harbour")
    assert outcome.result.endswith("the Harbour lease\n\n2. Short (2030-01-02)\nharbour")
    assert outcome.sources[1] == {"title": "Short", "url": "/v1/conversations/c1"}

    fingerprint = toolbox.specs["search_drafts"].fingerprint
    nobody = await toolbox.run("search_drafts", fingerprint, {"query": "a"}, replace(CONTEXT, user=User()))
    assert nobody.status == "failed"
    assert bench.searches == [(CONTEXT, "harbour")]


async def test_the_excerpt_of_a_draft_without_spaces_shows_the_match(bench):
    bench.drafts = [{"conversation_id": "c1", "title": None, "created_at": "", "text": "文" * 9000 + "预算"}]
    await bench.open(max_output_chars=1000)
    assert (await bench.run("search_drafts", query="年度预算")).result.endswith("文预算")

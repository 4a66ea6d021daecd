"""Markdown as documentation sites write it. In each sample, only «this» is to be translated."""

import re

import pytest

from dragoman.service.text.traced import trace
from tests.support.formats import render, shouted

SAMPLES = {
    "mkdocs admonition": '!!! warning "«Warning» «here»"\n    «Back up first.»\n\n    «Then go.»\n\n        code\n\n«After.»\n',
    "nested tabs": '???+ tip\n\n    === "«Linux»"\n        «Run it.»\n\n    === "«Other»"\n\n        - «An item»\n',
    "container": "«Before»\n:::tip\n«Restart it.»\n:::\n\n::::warning[«Be careful»]\n«Now.»\n::::\n",
    "container's title": ":::note «A title»\n«Text.»\n:::\n\n::: package.module\n    options: no\n",
    "slashes": "/// tip | «A title»\n    open: true\n«Text.»\n///\n\n/// html | div.own\n///\n",
    "alerts": "> [!note]\n> «Gone.»\n\n> [!TIP] «A title»\n> «A body.»\n",
    "lettered list": "1.  «Cases:»\n    a.  «First»\n        ii) «Inner»\n    B.  «Second»\n\n«J. Smith came.»\n",
    "outside reference": "«See» [«the class»][pkg.Thing] «and»\\ «more.»\n",
    "definitions": "«Term»\n: «Its meaning.»\n\n«Other»\n:   «First.»\n\n    «Second.»\n",
    "maths": "«Area»\n$$\na \\, \\alpha\n$$\n\n«It is» $\\pi r^2$ «or» \\(a_b\\) «for $5 or $6.»\n\n\\[\nx\n\\]\n",
    "shortcodes": '{{% note %}}\n**«Success»**\n{{% /note %}}\n\n«See» {{< icon name="a b" >}} «and» {{ site.name }}.\n',
    "code in tags": "{{< highlight python >}}\nfor a in b:\n\n    print(a)\n{{< /highlight >}}\n\n{% raw %}\nkeep me\n{% endraw %}\n",
    "template link": '«See» [«the *next* page»]({{< ref "next page.md" >}}) «now.»\n',
    "mdx": 'import Tabs from "@theme/Tabs";\nimport {a} from "b";\n\nexport const x = "a b";\n\n«import taxes are high»\n',
    "jsx": '<Card\n  go={() => go("a b")}\n  icon={<Icon />}>\n«Text» <Tip a={{b: 1}} /> {/* a_ */} «and» {list[0]}\n</Card>\n\n{/*\nnote\n\n*/}\n',
    "labels": "(label)=\n«See» [pkg.Thing][]«.»\n",
    "wiki links and citations": "«Check» [[Shopping list]] «as in» [see @smith04, p. 3] «today.»\n",
    "attributes": "# «Title» { #own-id }\n\n[«A link»](a.md){ .button } «here»\n{: .lead }\n\n*[HTML]: Hyper Text\n",
    "image": '![«A red door»](door.png "title")\n',
    "yaml front matter": '---\ntitle: "«A title»"\nslug: a title\ntags: [a b]\n---\n\n«Text.»\n',
    "toml front matter": '+++\ntitle = "«A title»"\ndraft = false\n[menu]\ntitle = "main"\n+++\n«Text.»\n',
}


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
@pytest.mark.parametrize("name", ["a.md", "a.mdx"])
def test_just_the_words_for_readers_are_translated(name, sample):
    source = re.sub("[«»]", "", sample)
    assert shouted(name, source) == re.sub("«(.*?)»", lambda words: words[1].upper(), sample)


@pytest.mark.parametrize("value", ["'a: b' # c", ">\n  a:\n  b"])
def test_front_matter_stays_valid(value):
    result = render(
        "markdown", f"---\ndescription: {value}\n---\n", lambda text: trace(f'{text} "c"')
    )
    assert result.startswith('---\ndescription: "a: b \\"c\\""')


def test_a_linked_heading_keeps_its_id():
    source = (
        "[a](#known-problems) [b](#a--b-1)\n\n## Known problems\n\n## Other\n\n# A & b\n\n# A & b\n"
    )
    assert shouted("a.md", source).splitlines()[2::2] == [
        '## <a id="known-problems"></a>KNOWN PROBLEMS',
        "## OTHER",
        "# A & B",
        '# <a id="a--b-1"></a>A & B',
    ]

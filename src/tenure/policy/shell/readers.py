"""Judges programs that read files and print."""

import base64
import re
from collections.abc import Callable, Sequence

from tenure.core.text import valid_unicode
from tenure.policy.shell import options, places
from tenure.policy.shell.known import readers as known
from tenure.policy.shell.options import Options
from tenure.policy.shell.state import Arg, Call, Found, Stream
from tenure.policy.shell.syntax import unescape

_DECODED = frozenset({"decoded"})
_DECODERS: dict[str, Callable[[str], bytes]] = {
    "base64": base64.b64decode,
    "base32": base64.b32decode,
    "xxd": bytes.fromhex,
}


def read_all(call: Call, files: Sequence[Arg], *, through_links: bool = False) -> None:
    for file in files:
        if file.text != "-":
            places.read(call.part, call.scope, file, through_links=through_links)
    if call.stdin.shared and (not files or any(file.text == "-" or file.text.startswith("/dev/") for file in files)):
        call.part.doubt("takes input that its loop is reading")


def print_all(call: Call, args: Sequence[Arg]) -> None:
    """Judge words that are only used as text. A pattern among them still lists files."""
    if any(not arg.tame and (arg.splits or arg.pattern) for arg in args):
        call.part.doubt("has a word that may list files outside the workspace")


def _files(call: Call) -> Stream | None:
    given = options.judge(call, known.FILES[call.name])
    takes_orders = call.name in ("strings", "less", "more", "zless")
    if takes_orders and any(each.text[:1] in ("+", "@") for each in given.operands):
        call.part.doubt("is given a command or a file of options")
    read_all(call, given.operands, through_links=call.name == "diff" and not given.has("no-dereference"))
    if call.name in ("base64", "base32") and given.has("d D decode"):
        return _decode(call, given)
    if call.name == "wc":
        return Stream(tame=not given.operands)
    if call.name == "cat" and len(call.args) == 1 and call.args[0].content is not None:
        return Stream(call.args[0].content)
    if call.name == "rev" and not call.args and (text := call.stdin.text) is not None and text.isascii():
        return Stream("\n".join(line[::-1] for line in text.split("\n")), origins=_DECODED)
    return call.stdin if call.name == "cat" and not call.args else _lines(call, given, given.operands)


def _folders(call: Call) -> Stream | None:
    given = options.judge(call, known.FOLDERS[call.name])
    _clusters(call)
    for folder in given.operands or [places.HERE]:
        places.read(call.part, call.scope, folder, through_links=given.follows_links)
    plain = call.name == "ls" and given.only("1 t r S A") and not given.operands
    here = tuple(places.locate(call.scope, places.HERE))
    return Stream(found=Found(here, call.scope.folders, everything=True, mangled=True)) if plain else None


def _searcher(call: Call) -> Stream | None:
    given = options.judge(call, known.SEARCHERS[call.name])
    named = call.name not in ("jq", "fd") and given.has("e f regexp file files")
    patterns, files = given.operands[: not named], given.operands[not named :]
    print_all(call, patterns)
    if any(each.found or each.splits for each in patterns):
        call.part.doubt("may take some of its pattern for files")
    if call.name == "jq" and any(not each.known or re.search(known.JQ_REACHES, each.text) for each in patterns):
        call.part.doubt("has a filter that may read other files or the environment")
    descends = call.name in ("rg", "fd") or given.has("r R recursive dereference-recursive d directories")
    files = files or [places.HERE] * descends
    read_all(call, files, through_links=given.follows_links)
    lists = given.has("l files files-with-matches") and given.only("l r i E F w e s I files files-with-matches include")
    if lists and files and call.name != "fd":
        roots = tuple(path for file in files for path in places.locate(call.scope, file))
        spelled = all(map(places.plainly_named, files))
        return Stream(found=Found(roots, call.scope.folders, links=False, mangled=True)) if spelled else None
    return _lines(call, given, files)


def _filter(call: Call) -> Stream | None:
    given = options.judge(call, known.FILTERS[call.name], leading=True)
    read_all(call, given.operands[:1])
    # One word that stands for many files is the second operand too.
    for output in [each for each in given.operands[:1] if each.splits] + given.operands[1:]:
        places.write(call.part, call.scope, output)
    _clusters(call)
    return _decode(call, given) if call.name == "xxd" and given.has("r") else _lines(call, given, given.operands)


def _clusters(call: Call) -> None:
    if call.name in known.ODD_CLUSTERS and any(re.match(known.ODD_CLUSTERS[call.name], text) for text in call.texts):
        call.part.doubt("is given a cluster of options that is not known to be harmless")


def _fact(call: Call) -> Stream:
    if options.judge(call, known.FACTS[call.name]).operands:
        call.part.doubt("is given an operand that is not known to be harmless")
    if call.name == "pwd" and call.texts in ([], ["-P"]) and len(call.scope.folders) == 1:
        folder = call.scope.folders[0]
        return Stream((call.scope.disk.resolve(folder) if call.args else folder) + "\n")
    return Stream(tame=True)


def _date(call: Call) -> Stream:
    given = options.judge(call, known.DATE)
    if not all((each.text if each.known else each.prefix).startswith("+") for each in given.operands):
        call.part.doubt("may set the clock")
    return Stream(tame=all(arg.known and not re.search(r"[*?\[]", arg.text) for arg in call.args))


def _printer(call: Call) -> Stream | None:
    print_all(call, call.args)
    if call.name == "wait" and any(not arg.known or arg.text.startswith("-") for arg in call.args):
        call.part.doubt("may assign a variable")
    if call.name == "tr" and call.stdin.shared:
        read_all(call, [])
    if call.name == "tr" and re.search(r"(?i)n-za-m", " ".join(call.texts)):
        return Stream(origins=_DECODED)
    if call.name == "tr" and call.texts == ["\\n", "\\0"] and call.stdin.found:
        return Stream(found=call.stdin.found._replace(mangled=True))
    if call.name == "echo":
        return _echo(call)
    return Stream(tame=call.name in known.TAME and all(arg.known and arg.text.isdigit() for arg in call.args))


def _echo(call: Call) -> Stream:
    texts, flags = call.texts, ""
    while texts and re.fullmatch(r"-[neE]+", texts[0]):
        flags += texts.pop(0)
    text = " ".join(texts) + "\n" * ("n" not in flags)
    if not all(arg.known for arg in call.args):
        return Stream(draft=text)
    if "\\" not in text:
        return Stream(text)
    # Shells differ on echo's escapes, so this is only a guess.
    return Stream(draft=unescape(text.replace("\\0", "\\")) or text, origins=_escapes(text))


def printed(args: Sequence[Arg]) -> Stream:
    """What printf would print."""
    if not args or not all(arg.known for arg in args):
        return Stream()
    form, values = unescape(args[0].text) or "", [arg.text for arg in args[1:]]
    slots, origins = form.count("%s"), _escapes(args[0].text)
    if form.count("%") == slots == len(values) and not re.search(r"\\[^nt]", args[0].text):
        return Stream(form % tuple(values))
    guess = form % tuple(values) if form.count("%") == slots == len(values) else "\n".join([form, *values])
    return Stream(draft=guess, origins=origins)


def _escapes(text: str) -> frozenset[str]:
    return _DECODED if re.search(r"\\(?:x[67]|0?1[4-7])", text) else frozenset()


def _locator(call: Call) -> Stream | None:
    given = options.judge(call, "-aptP")
    print_all(call, given.operands)
    if any("/" in text for text in call.texts):
        read_all(call, given.operands)
    if len(call.args) == 1 and re.fullmatch(r"\w[\w.+-]*", call.texts[0]) and call.name == "which":
        return Stream(draft=f"/usr/bin/{call.texts[0]}", tame=True)
    return None


def _decode(call: Call, given: Options) -> Stream:
    try:
        data = _DECODERS[call.name]("" if given.operands else (call.stdin.text or call.stdin.draft).strip())
    except ValueError:
        return Stream(origins=_DECODED)
    return Stream(draft=valid_unicode(data.decode(errors="replace")).replace("\0", ""), origins=_DECODED)


def _lines(call: Call, given: Options, files: Sequence[Arg]) -> Stream | None:
    """Names that were found stay so through a program that only drops or orders lines."""
    found, keeps = call.stdin.found, known.LINE_FILTERS.get(call.name)
    if found and keeps is not None and not files and given.only(keeps):
        narrowed = found.everything and call.name in ("sort", "cat", "tac")
        return Stream(found=found._replace(mangled=True, everything=narrowed))
    return None


JUDGES = {
    **dict.fromkeys(known.FILES, _files),
    **dict.fromkeys(known.FOLDERS, _folders),
    **dict.fromkeys(known.SEARCHERS, _searcher),
    **dict.fromkeys(known.FILTERS, _filter),
    **dict.fromkeys(known.FACTS, _fact),
    **dict.fromkeys(known.PRINTERS, _printer),
    "date": _date,
    "which": _locator,
    "type": _locator,
}

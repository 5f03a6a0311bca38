"""The temporary store."""

from tracetui.sources.spool import Copy, Spool


def test_copies_that_share_a_spool_keep_apart():
    spool = Spool()
    first, second = Copy(spool), Copy(spool)
    for piece in (b"ab", b"cde", b"f"):
        first.append(piece)
        second.append(piece.upper())
    assert (first.read_at(1, 4), second.read_at(2, 99), first.read_at(6, 1)) == (b"bcde", b"CDEF", b"")
    spool.close()

from repro.analysis.readers import languages_in
from repro.analysis.request import Request


def read_language(path, **options):
    ((_, language),) = languages_in(path, Request.of(**options))
    return language

"""`mslab storage`: upload, list and download."""

import argparse

from mslab._base.translation import tr, tr_count
from mslab.cloud import commands, storage


def main(argv: list[str]) -> int:
    """Upload, list and download files, in a folder or an object store."""
    parser = argparse.ArgumentParser(
        prog="mslab storage",
        description=tr(
            "A URL is a folder on this computer, s3://BUCKET/PATH or obs://BUCKET/PATH."
        ),
        epilog=tr(
            "A store needs AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or the same in ~/.aws/config and ~/.aws/credentials."
        ),
    )
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    upload = actions.add_parser("upload", help=tr("copy a file, or what a folder holds, to a URL"))
    upload.add_argument("source", metavar="PATH")
    upload.add_argument("url", metavar="URL")
    upload.set_defaults(action=_upload)

    listing = actions.add_parser("list", help=tr("show what lies at a URL"))
    listing.add_argument("url", metavar="URL")
    listing.add_argument("-r", "--recursive", action="store_true", help=tr("every file below it"))
    listing.set_defaults(action=_list)

    download = actions.add_parser("download", help=tr("copy what lies at a URL to this computer"))
    download.add_argument("url", metavar="URL")
    download.add_argument("target", metavar="PATH")
    download.add_argument("--overwrite", action="store_true", help=tr("replace files that differ"))
    download.set_defaults(action=_download)

    folder = actions.add_parser("mkdir", help=tr("make a folder or a bucket"))
    folder.add_argument("url", metavar="URL")
    folder.set_defaults(action=lambda options: storage.make_folder(options.url))

    for each in (upload, download):
        each.add_argument("-q", "--quiet", action="store_true", help=tr("show no progress bar"))
    return commands.run(parser.parse_args(argv or ["--help"]), parser.prog)


def _upload(options: argparse.Namespace) -> None:
    copies = storage.upload(options.source, options.url, progress=not options.quiet)
    count, url = len(copies), options.url
    print(
        tr_count(
            "Uploaded {count:,} file to {place}",
            "Uploaded {count:,} files to {place}",
            count,
            place=url,
        )
    )


def _download(options: argparse.Namespace) -> None:
    copies = storage.download(
        options.url, options.target, overwrite=options.overwrite, progress=not options.quiet
    )
    count, to = len(copies), options.target
    print(
        tr_count(
            "Downloaded {count:,} file to {place}",
            "Downloaded {count:,} files to {place}",
            count,
            place=to,
        )
    )


def _list(options: argparse.Namespace) -> None:
    for each in storage.list_files(options.url, recursive=options.recursive):
        if each.is_folder:
            print(f"{'':19} {'':>13}  {each.name}/")
        else:
            print(f"{commands.moment(each.modified):19} {each.size:>13,}  {each.name}")

import ese


def test_containers_are_found_in_another_pools_folder(pool, tmp_path):
    ese.KeyPool.create(tmp_path / "site").close()
    reports = [ese.encrypt_file(__file__, tmp_path / name, pool=pool) for name in ("a.ese", "site/b.ese")]
    assert ese.files_in(tmp_path) == []
    assert sum(bool(result.report) for result in ese.verify_files(tmp_path, pool=pool, recursive=True)) == 2
    assert ese.burn_key(tmp_path, pool=pool) == sum(report.key_bytes for report in reports)

from support import forewarn


def test_the_demo_can_be_kept_in_a_running_stack(stack, namespace, operator):
    def demo():
        result = forewarn("demo", "--url", stack.settings.url, "--namespace", namespace)
        assert (result.returncode, result.stderr) == (0, "")
        assert "Starting" not in result.stdout
        return result.stdout

    assert "already" not in demo()
    assert "mkdir -p out" in str(operator("lessons", "causes"))
    assert "holds 4 lessons already" in demo()


def test_a_place_to_keep_the_demo_needs_a_namespace(tmp_path):
    result = forewarn("demo", "--data-dir", tmp_path)
    assert result.returncode == 2
    assert "--namespace" in result.stderr

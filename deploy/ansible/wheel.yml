- name: Work out the checkout's build
  ansible.builtin.command:
    chdir: "{{ checkout }}"
    argv:
      - "{{ ansible_playbook_python }}"
      - -c
      - from shared.base import build; print(build.build_id()[:build.SHOWN_DIGITS])
  register: build
  changed_when: false

- name: Make an environment that has pip
  ansible.builtin.command:
    argv: ["{{ ansible_playbook_python }}", -m, venv, "{{ checkout }}/dist/builder"]
    creates: "{{ checkout }}/dist/builder/bin/pip"

- name: Build the wheel
  ansible.builtin.command:
    chdir: "{{ checkout }}"
    argv: [dist/builder/bin/pip, wheel, --no-deps, --wheel-dir, "dist/{{ build.stdout }}", .]
    creates: "{{ checkout }}/dist/{{ build.stdout }}/tipoc-*.whl"

- name: Find the wheel
  ansible.builtin.find:
    paths: "{{ checkout }}/dist/{{ build.stdout }}"
    patterns: tipoc-*.whl
  register: wheels

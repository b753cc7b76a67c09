- name: Install what the database client is built with
  ansible.builtin.package:
    name: "{{ packages[ansible_facts.os_family] }}"
    update_cache: true
  when: ansible_facts.os_family in packages

- name: Make an environment of tipoc's own
  ansible.builtin.command:
    argv: ["{{ python }}", -m, venv, /opt/tipoc]
    creates: /opt/tipoc/bin/pip

- name: Copy the wheel, and the tested versions of its dependencies
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /opt/tipoc/
    mode: "644"
  loop: ["{{ wheels.files[0].path }}", "{{ checkout }}/constraints.txt"]

# Two builds can have one version, and pip would then keep the old one.
- name: Remove the earlier build
  ansible.builtin.command: /opt/tipoc/bin/pip uninstall --yes tipoc
  changed_when: true

- name: Install tipoc
  ansible.builtin.command: >-
    /opt/tipoc/bin/pip install --constraint /opt/tipoc/constraints.txt
    {{ tipoc_pip_options | default('') }} /opt/tipoc/{{ wheels.files[0].path | basename }}[postgresql]
  changed_when: true

- name: Let the service's own user read it, whatever root's umask is
  ansible.builtin.command: chmod -R a+rX /opt/tipoc
  changed_when: true

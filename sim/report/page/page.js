function showPage() {
  document.title = JSON.parse(document.getElementById('data').textContent).answer;
}
